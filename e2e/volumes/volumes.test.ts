import { Stack } from '../support/stack';
import { volumeBackupScenarios } from './backups';
import { basicScenarios } from './basics';

const stack = await Stack.open();

// These run side by side. Those that stop a shared service or take minutes are in the long tests.
basicScenarios(stack);
volumeBackupScenarios(stack);
