import type { Position } from "../../model/stack/stack-file.ts";

/** One thing that `facectl check` says about a place in a file. Only an error fails the check. */
export interface Diagnostic extends Position {
  file: string;
  severity: "error" | "warning" | "notice";
  /** A rule's id, or `config`, `collision`, `policy-exceptions` or `tracked-key`. */
  id: string;
  message: string;
}

/** Replaces line breaks and control codes, with which config text could pass for the tool's own output. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]+/gu, " ");
}

export function formatLine({ file, line, column, severity, id, message }: Diagnostic): string {
  return oneLine(`${file}:${line}:${column}: ${severity} [${id}] ${message}`);
}

/** A workflow command, which GitHub shows beside the line in a pull request. */
export function formatAnnotation({ file, line, column, severity, id, message }: Diagnostic): string {
  const escape = (text: string, reserved: RegExp): string => oneLine(text).replace(reserved, encodeURIComponent);
  const [where, title] = [file, id].map((text) => escape(text, /[%:,]/g));
  return `::${severity} file=${where ?? ""},line=${line},col=${column},title=${title ?? ""}::${escape(message, /%/g)}`;
}
