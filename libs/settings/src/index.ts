export * from './catalog';
export * from './read';
export * from './shapes';
export type { Address } from './values';
export * from './rentable-shapes';
