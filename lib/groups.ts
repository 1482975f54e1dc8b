/** Splits `items`, in order, into groups. A group ends with the item that brings its size to `limit` or past it. */
export function* groupsOf<Item>(
  items: Iterable<Item>,
  limit: number,
  sizeOf: (item: Item) => number,
): Generator<Item[]> {
  let group: Item[] = [];
  let size = 0;
  for (const item of items) {
    group.push(item);
    size += sizeOf(item);
    if (size < limit) continue;
    yield group;
    group = [];
    size = 0;
  }
  if (group.length > 0) yield group;
}
