/** Formats a duration in the largest unit that fits twice, as kubectl does: `45s`, `90s`, `12m`, `30h`, `4d`. */
export function describeAge(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  const [unit, size] = Object.entries({ d: 86_400, h: 3600, m: 60 }).find(
    ([, unitSeconds]) => seconds >= 2 * unitSeconds,
  ) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
