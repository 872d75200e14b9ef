// The services and the models share one heap, so a collection here would charge one service for all of it.
export function compactHeap(): void {}

export function collectYoungGarbage(): void {}
