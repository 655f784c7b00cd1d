// The search reads a leading dash as "without this word", so an option such as --holdout would find
// nothing. Its words are indexed without their dashes.
for (const event of ["input", "focus"]) {
  document.addEventListener(event, ({ target }) => {
    if (target.name === "query" && /(^|\s)--\w/.test(target.value)) {
      target.value = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
    }
  }, true);
}
