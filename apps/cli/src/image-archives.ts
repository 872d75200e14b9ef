// The build makes this module a file of its own, which only `ebb image load` loads.
export { openImageArchive } from '@ebbtide/oci';
