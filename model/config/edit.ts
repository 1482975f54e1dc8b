import { isAlias, isScalar, parseDocument } from "yaml";
import { formatPath, PROJECT, type Problem } from "../problem.ts";
import type { Release } from "../release.ts";
import { withLineFeeds } from "./stack-file.ts";

/** Puts a release into a stack file's text. Every other byte stays, and so does each value's quoting. */
export function withRelease(text: string, release: Release): { text: string } | { problem: Problem } {
  const document = parseDocument(withLineFeeds(text), { schema: "failsafe" });
  const edits: { start: number; end: number; value: string }[] = [];
  for (const [key, image] of Object.entries(release)) {
    const spellings = [`${PROJECT}:images`, "images", `${PROJECT}:config:images`];
    const node = spellings.map((name) => document.getIn(["config", name, key], true)).find(Boolean);
    if (isScalar(node) && node.value === image) continue;
    if (node === undefined && !isAlias(document.getIn(["config", spellings[0]], true))) {
      return { problem: { path: ["images", key], what: "the file does not set it", fix: `Set it to ${image}.` } };
    }
    const [start = 0, end = 0] = (isScalar(node) && node.range) || [];
    const at = isScalar(node) && !node.anchor ? text.slice(start, end).lastIndexOf(String(node.value)) : -1;
    if (at < 0 || !isScalar(node)) {
      const what = "it is an alias, has an anchor or is split over lines, so it cannot be edited alone";
      return {
        problem: { path: ["images", key], what, fix: `Write ${formatPath(["images", key])} out, on one line.` },
      };
    }
    edits.push({ start: start + at, end: start + at + String(node.value).length, value: image });
  }
  const lastFirst = edits.toSorted((a, b) => b.start - a.start);
  return { text: lastFirst.reduce((own, { start, end, value }) => own.slice(0, start) + value + own.slice(end), text) };
}
