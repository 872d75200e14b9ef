export type { Hint } from './frames';
export * from './repo-stream';
export { isStreamUrl, STREAM_URL_HINT } from './stream-url';
export * from './repo-diff';
