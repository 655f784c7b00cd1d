import pytest

from tvrepair.datasets import load_adult


def test_the_test_file_has_the_same_categories_and_labels_as_the_training_file():
    train, test = load_adult("train"), load_adult("test")
    assert (len(train), len(test)) == (32_561, 16_281)
    assert train.dtypes.equals(test.dtypes)
    assert (train.income.sum(), test.income.sum()) == (7_841, 3_846)
    assert list(test.sex.cat.categories) == ["Female", "Male"]
    assert test.iloc[0].age == 25
    assert test.workclass.isna().sum() == 963


def test_an_unknown_split_lists_the_known_ones():
    with pytest.raises(ValueError, match="'train', 'test', 'all'"):
        load_adult("validation")
