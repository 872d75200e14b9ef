export * from './daemon';
export * from './files';
export * from './ports';
export * from './run';
export * from './waiting';
export * from './keeper';
export * from './turns';
export * from './interruption';
