/** Kubernetes' grammar of quantities, without negative amounts, which no field here can take. */
export const QUANTITY = /^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]+)?$/;

/** Formats a size, as in `812 B` or `1.4 GiB`. */
export function describeBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${" KMGT".charAt(power)}iB`;
}

/** A Kubernetes quantity in thousandths, the API server's own precision; NaN for any other text. */
export function parseQuantity(text: string): number {
  if (!QUANTITY.test(text)) return NaN;
  const [suffix = " "] = /[A-Za-z]i?$/.exec(text) ?? [];
  const scale = suffix.endsWith("i")
    ? 1024 ** " KMGTPE".indexOf(suffix.charAt(0))
    : 1000 ** ("num kMGTPE".indexOf(suffix) - 3);
  return Math.round(parseFloat(text) * scale * 1000);
}
