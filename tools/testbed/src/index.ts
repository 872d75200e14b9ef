export * from './installation';
export * from './testbed';
export * from './router';
