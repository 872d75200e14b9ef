export * from './disruption';
export * from './objects';
export * from './predicates';
export * from './roles';
export * from './scratch';
export * from './selectors';
export * from './staying';
export * from './strategy';
