from benchmarks import results
from benchmarks.case import Case, Contest
from benchmarks.measure import measure


def case(name, size=None):
    return Case(name, "a peer", None, target=1, series=size and "growing", size=size)


def row(of, seconds):
    figures = {"ours": seconds, "theirs": 8, "ratio": 8 / seconds, "stopped": False, "peak_mb": 50}
    return vars(of) | figures


def test_a_partial_run_replaces_only_its_own_lines():
    cases = [case("small", 100), case("large", 1000), case("other"), case("gone"), case("broken")]
    page = results.for_docs([row(each, 2) for each in cases], cases, "")
    added = case("added")
    rerun = [row(cases[2], 4), row(added, 1), vars(cases[4]) | {"error": "killed"}]
    merged = results.for_docs(rerun, [added, *cases[:3], cases[4]], page)
    assert [line for line in merged.splitlines() if line.endswith(("50 |", "x |"))] == [
        "| added | a peer | 1 s | 8 s | 8x | 50 |",
        "| small | a peer | 2 s | 8 s | 4x | 50 |",
        "| large | a peer | 2 s | 8 s | 4x | 50 |",
        "| other | a peer | 4 s | 8 s | 2x | 50 |",
        "| growing | 1.0x | 1.0x |",
    ]
    assert merged.count("Measured on") == 1


def test_each_line_stays_with_the_machine_that_measured_it():
    cases = [case("first"), case("second")]
    page = results.for_docs([row(each, 2) for each in cases], cases, "")
    page = page.replace("Measured on", "Measured on an older")
    merged = results.for_docs([row(cases[1], 4)], cases, page)
    older, newer = merged.split("Measured on an older")
    assert "first" in older and "second" not in older
    assert "| second | a peer | 4 s" in newer and "first" not in newer
    assert results.for_docs([], cases, merged) == merged


def test_a_peer_that_was_timed_is_not_run_again():
    ran, answers = [], []
    contest = Contest(lambda: 1, lambda: ran.append(1), lambda *both: answers.append(both))
    assert measure(Case("work", "a peer", lambda: contest), theirs=7.0)["theirs"] == 7.0
    assert not ran and answers == [(1, None)]
