#include <stddef.h>
#include <stdio.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define SAME_AS(function) __attribute__((alias(#function)))
#define TRACE(format, ...) (mock_trace ? fprintf(mock_trace, format "\n", ##__VA_ARGS__) : 0)

enum {
    OK,
    INVALID_VALUE,
    OUT_OF_MEMORY,
    INVALID_LAUNCH = 9,
    OLD_DRIVER = 35,
    NO_DEVICE = 100,
    NOT_WHILE_CAPTURING = 900,
    CAPTURE_INVALID,
};

extern FILE *mock_trace;
extern int mock_capability;             // 87 is 8.7
extern size_t mock_memory, mock_in_use; // bytes
int absent(void);                       // the error that hides the device, or OK
