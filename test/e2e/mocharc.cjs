// The longest files go first, so that both workers end at about the same time. Mocha would run a file twice if two
// patterns matched it.
const longest =
  "recovery promotion up replica impact production data programs on-call tenant-runtime frontier refusals";
const names = longest.split(" ");

module.exports = {
  require: "test/e2e/harness/sandbox.ts",
  timeout: 900_000,
  slow: 1,
  parallel: true,
  jobs: 2,
  spec: [...names, `!(${names.join("|")})`].map((name) => `test/e2e/${name}.test.ts`),
};
