/** The services and the models share one heap, so a collection here would charge the scaler for all of it. */
export function collectGarbage(): void {}
