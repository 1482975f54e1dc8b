/** How a report looks on a terminal, and in Markdown. */
import { oneLine } from "./diagnostics.ts";

const QUOTE_CHARACTERS = 600;

export interface Section {
  heading: string;
  /** The items. If one has several lines, the later ones are indented under its first. */
  items: string[];
  /** Whether the section is folded away or cut short, since few readers need all of it. */
  isMinor?: boolean;
  isDiff?: boolean;
}

export interface Style {
  /** Escapes text that comes from the config, the cluster or the engine. */
  quote: (text: string) => string;
  strong: (text: string) => string;
  title: (text: string) => string;
  section: (section: Section, characters: number) => string;
}

const TEXT: Style = {
  quote: oneLine,
  strong: (text) => text,
  title: (text) => text,
  section: ({ heading, items, isMinor }) =>
    [heading, ...fit(items, isMinor ? 600 : Infinity).map((item) => `  ${item.replaceAll("\n", "\n    ")}`)].join("\n"),
};

/** Gives a fence longer than any run of backticks in `text`, so that nothing in it can end the code. */
function fenceFor(text: string, least: number): string {
  return "`".repeat(Math.max(least - 1, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
}

const MARKDOWN: Style = {
  // Nothing in a code span is a link, a mention or HTML.
  quote(text) {
    const shown = oneLine(text.length > QUOTE_CHARACTERS ? `${text.slice(0, QUOTE_CHARACTERS)}…` : text);
    const fence = fenceFor(shown, 1);
    return /^[`\s]|[`\s]$|^$/.test(shown) ? `${fence} ${shown} ${fence}` : `${fence}${shown}${fence}`;
  },
  strong: (text) => `**${text}**`,
  title: (text) => `### ${text}`,
  section({ heading, items, isMinor, isDiff }, characters) {
    const listed = isDiff ? items : items.map((item) => item.replaceAll("\n", "\n  - "));
    const text = fit(listed, characters)
      .map((item) => (isDiff ? item : `- ${item}`))
      .join("\n");
    const body = isDiff ? [`${fenceFor(text, 3)}diff`, text, fenceFor(text, 3)].join("\n") : text;
    return (isMinor ?? isDiff)
      ? `<details><summary>${heading}</summary>\n\n${body}\n\n</details>`
      : `**${heading}**\n\n${body}`;
  },
};

export const STYLES = { text: TEXT, markdown: MARKDOWN };

function fit(lines: readonly string[], characters: number): string[] {
  let used = 0;
  const shown = lines.filter((line) => (used += line.length + 3) <= characters);
  const more = lines.length - shown.length;
  return more > 0 ? [...shown, `… and ${more} more, which the JSON report lists`] : shown;
}
