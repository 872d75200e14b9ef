export * from './installation';
export * from './release';
export * from './testbed';
export * from './router';
