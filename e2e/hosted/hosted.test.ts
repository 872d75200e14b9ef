import { describe } from '@jest/globals';
import { sharingScenarios } from '../accounts/sharing';
import { wallScenarios } from '../accounts/walls';
import { lifeCycleScenarios } from '../clusters/life-cycle';
import { sleepScenarios } from '../clusters/sleep';
import { applicationScenarios } from '../network/applications';
import { Hosted } from '../support/hosted';
import { availabilityScenarios } from './availability';
import { ingressScenarios } from './ingress';
import { installationScenarios } from './installation';
import { runtimeScenarios } from './runtime';
import { volumeScenarios } from './volumes';

const hosted = await Hosted.open();

// Those of one block run side by side. All at once would leave each control plane too little of two cores.
describe('control planes in pods', () => {
  lifeCycleScenarios(hosted);
  sleepScenarios(hosted);
  wallScenarios(hosted);
  runtimeScenarios(hosted);
});
describe('clusters in pods', () => {
  applicationScenarios(hosted);
  sharingScenarios(hosted);
  installationScenarios(hosted);
  volumeScenarios(hosted);
});
// These disturb the installation, so they come after, one at a time.
describe('an Ingress', () => ingressScenarios(hosted));
describe('an installation in use', () => availabilityScenarios(hosted));
