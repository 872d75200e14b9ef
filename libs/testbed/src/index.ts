export * from './installation';
export * from './testbed';
