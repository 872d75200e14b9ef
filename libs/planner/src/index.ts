export * from './demand';
export * from './disruption';
export * from './plan';
export * from './requests';
export type { Resources } from './resources';
