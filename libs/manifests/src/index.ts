export { estimate, type Estimate, type Terms } from './estimate';
export { readSources, type Source } from './sources';
