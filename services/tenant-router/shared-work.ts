/** Lets all who ask for the same thing at the same time share one attempt. */
export class SharedWork<T> {
  readonly #running = new Map<string, Promise<T>>();

  join(key: string, start: () => Promise<T>): Promise<T> {
    const running = this.#running.get(key) ?? start().finally(() => this.#running.delete(key));
    this.#running.set(key, running);
    return running;
  }
}
