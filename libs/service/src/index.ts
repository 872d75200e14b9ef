export * from './handles';
export * from './log';
export * from './payload-pipe';
export * from './settings';
export * from './start';
