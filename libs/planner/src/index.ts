export * from './memory';
export * from './plan';
export * from './pods/admission';
export { parallelismOf } from './pods/expected';
export * from './pods/quotas';
export * from './pods/requests';
export { Volumes } from './pods/volumes';
export * from './state';
