/** Names the first `count` items, and counts the rest, as in `a, b, c and 2 more`. */
export function abridge(items: readonly string[], count: number): string {
  const more = items.length - count;
  return items.slice(0, count).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
