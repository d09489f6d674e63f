#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define SAME_AS(function) __attribute__((alias(#function)))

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

extern int mock_capability;             // 87 is 8.7
extern size_t mock_memory, mock_in_use; // bytes
int absent(void);                       // the error that hides the device, or OK
