export * from './disruption';
export * from './objects';
export * from './predicates';
export * from './roles';
export * from './selectors';
export * from './staying';
export * from './strategy';
export * from './volumes';
