/** Runs the tasks of one key one after another, and those of different keys side by side. */
export class KeyedMutex {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(key: string, task: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(task);
    const release = (): void => {
      if (this.#last.get(key) === done) this.#last.delete(key);
    };
    const done = result.then(release, release);
    this.#last.set(key, done);
    return result;
  }
}
