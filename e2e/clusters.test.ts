import { backupScenarios } from './clusters/backups';
import { grantScenarios } from './clusters/grants';
import { lifeCycleScenarios } from './clusters/life-cycle';
import { sleepScenarios } from './clusters/sleep';
import { storageScenarios } from './clusters/storage';
import { versionScenarios } from './clusters/versions';
import { Stack } from './support/stack';

const stack = await Stack.open();

// One call a topic, from ./clusters/. Their scenarios run side by side, so none stops a shared service.
backupScenarios(stack);
grantScenarios(stack);
lifeCycleScenarios(stack);
sleepScenarios(stack);
storageScenarios(stack);
versionScenarios(stack);
