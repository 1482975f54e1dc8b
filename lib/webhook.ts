/** Posts to an address that is a secret, so no error names it. */

/** How long all of a command's messages may take together. */
export const WEBHOOK_MS = 4500;

/** Rejects with a clause that says why the receiver has not taken the request. */
export async function postWebhook(
  url: string,
  request: { headers: Record<string, string>; body: string },
  signal: AbortSignal,
): Promise<void> {
  const address = URL.parse(url.trim());
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password)
    throw new Error("its address is not an http or https URL without a login");
  // A redirect would hand the message to someone else, or drop its body.
  const response = await fetch(address, { ...request, method: "POST", redirect: "manual", signal }).catch(
    (error: unknown) => {
      const { code = "no connection" } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
      throw new Error(signal.aborted ? "it has not answered in time" : `it cannot be reached (${code})`);
    },
  );
  await response.body?.cancel();
  if (!response.ok) throw new Error(`it answered HTTP ${response.status}`);
}
