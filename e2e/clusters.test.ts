import { Stack } from './support/stack';

const stack = await Stack.open();

// One call a topic, from ./clusters/. Their scenarios run side by side, so none stops a shared service.
