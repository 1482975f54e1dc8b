import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { isSameRelease, withDigestsOf } from "../../model/config/release.ts";
import { releaseDataOf } from "../../model/plan/record.ts";
import { findLastGood, findRollbackOf, readJournal, withEntry, type JournalEntry } from "../../model/stack/journal.ts";
import { pinned } from "../support/stacks.ts";

const release = (digit: string, repository = "backend") => ({ backend: pinned(repository, digit) });
const A = release("a");
const B = release("b");
const C = release("c");

let clock = 0;
const entry = (
  release: JournalEntry["release"],
  outcome: JournalEntry["outcome"] = "verified",
  left?: typeof A,
): JournalEntry => ({
  at: new Date(++clock * 1000).toISOString(),
  by: "ops",
  action: left ? "rollback" : "up",
  number: clock,
  release: release,
  outcome,
  left,
});

const goodBefore = (journal: readonly JournalEntry[], leaving: typeof A) =>
  findLastGood(journal, (entry) => !isSameRelease(entry.release, leaving))?.release;

describe("a release", () => {
  it("is the same by digest in any repository, and otherwise by tag", () => {
    assert.ok(isSameRelease(A, release("a", "mirror")) && !isSameRelease(A, B));
    assert.ok(isSameRelease({ backend: "backend:1" }, { backend: `backend:1@sha256:${"a".repeat(64)}` }));
    assert.ok(!isSameRelease({ backend: "backend:1" }, { backend: "backend:2" }));
  });

  it("moves as digests, with their tags, into the target's own repositories", () => {
    assert.deepEqual(withDigestsOf(release("a", "own:old-tag"), release("b", "dev:tag")), release("b", "own:tag"));
    assert.deepEqual(withDigestsOf({ backend: "host:5000/own:1" }, B), {
      backend: `host:5000/own@sha256:${"b".repeat(64)}`,
    });
  });

  it("changes the record's date and previous release only when it changes itself", () => {
    const deployed = { release: B, since: "then", previousRelease: A };
    const dataOf = (release) => releaseDataOf(release, deployed as never, new Date(0));
    assert.deepEqual([dataOf(B).since, dataOf(B).previousRelease], ["then", JSON.stringify(A)]);
    assert.deepEqual([dataOf(C).since, dataOf(C).previousRelease], ["1970-01-01T00:00:00.000Z", JSON.stringify(B)]);
  });
});

describe("the history", () => {
  it("gives the newest verified release other than the one being left", () => {
    const journal = [entry(A), entry(B), entry(B), entry(C, "failed")];
    assert.deepEqual(
      [goodBefore(journal, C), goodBefore(journal.slice(0, -1), B), goodBefore([entry(A)], A)],
      [B, A, undefined],
    );
  });

  it("does not go forward again to a release that was rolled back, until that is verified anew", () => {
    const journal = [entry(A), entry(B), entry(C), entry(B, "verified", C)];
    assert.deepEqual(goodBefore(journal, B), A);
    assert.equal(findRollbackOf(journal, release("c", "mirror")), journal[3]);
    assert.equal(findRollbackOf([...journal, entry(C, "failed")], C), journal[3]);
    assert.equal(findRollbackOf([...journal, entry(C)], C), undefined);
  });

  it("stays small, and keeps the release to go back to through any number of config changes", () => {
    const journal = Array.from({ length: 300 }).reduce<readonly JournalEntry[]>(
      (journal) => withEntry(journal, entry(B)),
      [entry(A)],
    );
    assert.equal(journal.length, 50);
    assert.deepEqual(goodBefore(journal, B), A);
  });

  it("keeps the one verification of a release whose first deploy failed", () => {
    const start = [entry(A, "failed"), entry(A)];
    const journal = Array.from({ length: 100 }).reduce<readonly JournalEntry[]>(
      (journal) => withEntry(journal, entry(B)),
      start,
    );
    assert.deepEqual(goodBefore(journal, B), A);
  });

  it("keeps what can be read of a damaged annotation", () => {
    const good = JSON.parse(JSON.stringify(entry(A)));
    assert.deepEqual([readJournal("{"), readJournal("7"), readJournal(JSON.stringify([{}, good]))], [[], [], [good]]);
  });
});
