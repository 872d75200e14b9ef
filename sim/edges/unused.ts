/** For what the real code imports, and never calls in a simulation. */
export function unused(): never {
  throw new Error('This is not simulated.');
}
