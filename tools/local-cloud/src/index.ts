export * from './droplets';
export * from './server';
