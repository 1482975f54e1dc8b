/** What `facectl` does on GitHub or GitLab, whichever runs the pipeline. */
import { randomBytes } from "node:crypto";
import { messageOf } from "../../lib/process/log.ts";
import { findChanges } from "../offline/changes.ts";
import { cannotRun } from "../output/failure.ts";
import { git, tryGit } from "../project/git.ts";
import type { Stack } from "../project/stacks.ts";
import type { CodeHost, Proposal, Review } from "./api.ts";
import { github } from "./github.ts";
import { gitlab } from "./gitlab.ts";

const COMMENT_MARKER = "<!-- face-preview -->";

export function findCodeHost(): CodeHost {
  if (process.env.GITHUB_ACTIONS) return github();
  if (process.env.GITLAB_CI) return gitlab();
  cannotRun("This works only in a job of GitHub Actions or GitLab CI. For another CI, see docs/ci.md.");
}

/** A request has one such comment, which each push updates. */
export function commentOnRequest(text: string): Promise<void> {
  return findCodeHost().putComment(COMMENT_MARKER, `${COMMENT_MARKER}\n${text}`);
}

/** Finds the review of the last commit that has touched the stack, which need not be the one that is checked out. */
export async function findLastReview(directory: string, stack: Stack): Promise<Review | undefined> {
  const host = findCodeHost();
  const commits = tryGit(directory, "rev-list", "--first-parent", "HEAD") ?? [];
  for (const [index, parent] of commits.slice(1).entries()) {
    const { touched } = await findChanges([stack], directory, parent);
    if (touched.length > 0) return host.findReview(commits[index] ?? "", stack.name);
  }
  return undefined;
}

/** Commits `files` to a new branch, and opens a request for it. It gives the URL, or undefined if none has changed. */
export async function proposeChanges(
  host: CodeHost,
  directory: string,
  files: readonly string[],
  { title, body }: Omit<Proposal, "branch">,
): Promise<string | undefined> {
  if (tryGit(directory, "diff", "--quiet", "HEAD", "--", ...files)) return undefined;
  const branch = `promote/${new Date().toISOString().slice(0, 10)}-${randomBytes(3).toString("hex")}`;
  // An argument would show the login to every process.
  const env = {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "http.extraHeader",
    GIT_CONFIG_VALUE_0: `Authorization: Basic ${btoa(host.gitLogin)}`,
  };
  const author = ["-c", "user.name=facectl", "-c", "user.email=facectl@face.invalid"];
  try {
    git(directory, ["switch", "--create", branch]);
    git(directory, [...author, "commit", "--message", title, "--", ...files]);
    git(directory, ["push", "--quiet", "origin", branch], { env });
  } catch (error) {
    cannotRun(`The branch ${branch} was not pushed. ${messageOf(error)}`);
  }
  return host.propose({ branch, title, body });
}
