export * from './catalog';
export * from './read';
export * from './shapes';
export type { Address } from './values';
export * from './rentable-shapes';
export type { Join } from './join';
export type { Setting } from './setting';
export * from './versions-folder';
export { decode } from './yaml-file';
