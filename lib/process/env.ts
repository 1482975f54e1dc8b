export function requireEnv(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Set it in the container's env.`);
  return value;
}

/** Reads a positive integer from the environment. Without `fallback`, the variable is required. */
export function integerEnv(name: string, fallback?: number): number {
  if (fallback !== undefined && !process.env[name]) return fallback;
  const value = requireEnv(name);
  if (!/^[1-9]\d*$/.test(value)) throw new Error(`${name} must be a whole number above zero.`);
  return Number(value);
}
