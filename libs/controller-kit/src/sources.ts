/** One request, several, or none. */
export type Requests<R> = R | readonly R[] | false | undefined;

/** Turns events into requests for a reconcile. It is called once, when its controller starts. */
export type Source<R> = (enqueue: (requests: Requests<R>) => void) => void;

/** Maps each change of an informer, or of anything else that reports changes, to requests. */
export function watch<A extends unknown[], R>(
  watched: { onChange(handler: (...change: A) => void): unknown },
  toRequests: (object: A[0], change: A[1]) => Requests<R>,
): Source<R> {
  return (enqueue) => void watched.onChange((...args) => enqueue(toRequests(args[0], args[1])));
}

/** Makes requests whenever an informer has listed its kind again, even if the list was empty or unchanged. */
export function afterSync<R>(
  informer: { onCurrent(handler: () => void): void },
  toRequests: () => Requests<R>,
): Source<R> {
  return (enqueue) => informer.onCurrent(() => enqueue(toRequests()));
}

/** Makes requests once, when the controller starts. */
export function atStart<R>(toRequests: () => Requests<R>): Source<R> {
  return (enqueue) => enqueue(toRequests());
}

/** Makes requests at an interval, for state that can't be watched. */
export function every<R>(intervalMs: number, toRequests: () => Requests<R>): Source<R> {
  return (enqueue) => void setInterval(() => enqueue(toRequests()), intervalMs).unref();
}
