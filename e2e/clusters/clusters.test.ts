import { backupScenarios } from './backups';
import { grantScenarios } from './grants';
import { lifeCycleScenarios } from './life-cycle';
import { sleepScenarios } from './sleep';
import { storageScenarios } from './storage';
import { versionScenarios } from './versions';
import { Stack } from '../support/stack';

const stack = await Stack.open();

// One call a topic, from ./clusters/. Their scenarios run side by side, so none stops a shared service.
backupScenarios(stack);
grantScenarios(stack);
lifeCycleScenarios(stack);
sleepScenarios(stack);
storageScenarios(stack);
versionScenarios(stack);
