export * from './ports';
export * from './spent-buffers';
