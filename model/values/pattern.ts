/** Whether `text` has the form `pattern`, in which each `*` stands for any run of characters. */
export function matchesPattern(text: string, pattern: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return text === first;
  let position = first.length;
  for (const part of middle) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && position <= text.length - last.length;
}

/** Splits a list of names as a CI variable may hold it: with spaces or commas between them, or as JSON. */
export function splitList(text: string): string[] {
  return text.match(/[^\s,"[\]]+/g) ?? [];
}
