export * from './authority';
export * from './keys';
