// Keeps fast clicks in order. Each is sent once the one before has ended, so that it can name the step and
// revision that it starts from.

export class Clicks {
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();
  #unfinished = 0;
  /** Replaced whenever the waiting clicks are dropped. */
  series = {};

  get waiting() {
    return this.#unfinished > 0;
  }

  /**
   * Do some work after all that came before it, unless one of those fails or the series is dropped.
   * @param {() => Promise<unknown>} work
   */
  queue(work) {
    const { series } = this;
    return this.track(this.waiting ? this.#last.then(() => series === this.series && work()) : work());
  }

  /**
   * Make later clicks wait for work that has begun.
   * @template T
   * @param {Promise<T>} work
   */
  track(work) {
    const { series } = this;
    const ended = work.then(
      () => series === this.series && this.#unfinished--,
      () => series === this.series && this.drop(),
    );
    this.#unfinished++;
    this.#last = Promise.all([this.#last, ended]);
    return work;
  }

  drop() {
    this.series = {};
    this.#unfinished = 0;
    this.#last = Promise.resolve();
  }
}
