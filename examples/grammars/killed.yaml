# The kernel's report of a process that it killed for lack of memory.
type: object
properties:
  pid: {type: integer}
  process_name: {type: string, maxLength: 32}
required: [pid, process_name]
