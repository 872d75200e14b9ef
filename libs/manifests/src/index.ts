export { estimate, type Estimate, type Terms } from './estimate';
export { readSources, type Source } from './sources';
export { readClusterManifests, type ClusterManifest } from './cluster-manifests';
export { checkManagedFields } from './managed-fields';
