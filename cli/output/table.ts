/** Tables that fit the terminal, and never more than 100 columns. A cell that is too long wraps, so nothing is lost. */
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import { colourState } from "./colour.ts";
import { oneLine } from "./diagnostics.ts";

export interface TableOptions {
  /** Shows every column, with each row on one line however long that is. */
  wide?: boolean;
}

const WIDEST = 100;
const GAP = "  ";
/** The last column, which has the notes, is narrowed to this before any other is. */
const NOTES_WIDTH = 28;

/** The first row has the headings. `onlyWide` names the columns that only a wide table has. */
export function formatTable(
  rows: readonly (readonly string[])[],
  { wide, onlyWide = [] }: TableOptions & { onlyWide?: readonly string[] } = {},
): string {
  const [headings = []] = rows;
  const columns = [...headings.entries()].filter(([, heading]) => wide === true || !onlyWide.includes(heading));
  const cells = rows.map((row) => columns.map(([index]) => oneLine(row[index] ?? "")));
  const natural = columns.map((_heading, column) => Math.max(...cells.map((row) => stringWidth(row[column] ?? ""))));
  const widths = wide ? natural : narrowed(natural, lineWidth() - GAP.length * (natural.length - 1));
  return cells.flatMap((row) => linesOf(row, widths)).join("\n");
}

/** Wraps a sentence that stands under a table, and indents its later lines. */
export function formatNote(text: string, { wide }: TableOptions = {}): string {
  return wide
    ? oneLine(text)
    : wrapAnsi(oneLine(text), lineWidth() - GAP.length, { hard: true }).replaceAll("\n", `\n${GAP}`);
}

function lineWidth(): number {
  return Math.min(WIDEST, process.stdout.columns || WIDEST);
}

function narrowed(natural: readonly number[], room: number): number[] {
  const widths = [...natural];
  const last = widths.length - 1;
  for (let excess = widths.reduce((sum, width) => sum + width) - room; excess > 0; excess--) {
    const column = (widths[last] ?? 0) > NOTES_WIDTH ? last : widths.indexOf(Math.max(...widths));
    widths[column] = Math.max(1, (widths[column] ?? 0) - 1);
  }
  return widths;
}

function linesOf(row: readonly string[], widths: readonly number[]): string[] {
  const wrapped = widths.map((width, column) => {
    const cell = row[column] ?? "";
    return stringWidth(cell) <= width ? [cell] : wrapAnsi(cell, width, { hard: true }).split("\n");
  });
  const padded = (text: string, width = 0): string =>
    colourState(text) + " ".repeat(Math.max(0, width - stringWidth(text)));
  return Array.from({ length: Math.max(...wrapped.map((lines) => lines.length)) }, (_line, index) =>
    wrapped
      .map((lines, column) => padded(lines[index] ?? "", widths[column]))
      .join(GAP)
      .trimEnd(),
  );
}
