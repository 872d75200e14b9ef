export * from './capped';
export * from './fence';
export * from './keyed-mutex';
export * from './rate-limit';
export * from './waiting';
