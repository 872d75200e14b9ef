export * from './documents';
export * from './image-archive';
