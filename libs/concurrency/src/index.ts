export * from './fence';
export * from './keyed-mutex';
export * from './waiting';
