export { Acme, type AcmeSettings } from './acme';
export { readCertificate, type Certificate } from './certificate';
export { AcmeError, nextFailure, renewAt, type AcmeFailure } from './retries';
