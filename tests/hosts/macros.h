// Macros of Qt, Xlib and Windows that are spelled like ordinary names, as those define them.

// Qt
#define forever for (;;)
#define foreach(variable, container) for (variable : container)
#define emit
#define signals public
#define slots

// Xlib
#define Above 0
#define Always 2
#define Below 1
#define Bool int
#define Complex 0
#define CurrentTime 0L
#define Data(display, data, size) _XSend(display, data, size)
#define Expose 12
#define False 0
#define None 0L
#define Status int
#define Success 0
#define True 1
#define Unsorted 0
#define index(text, letter) (strchr((text), (letter)))

// Windows
#define CALLBACK
#define CONST const
#define DELETE 0x10000L
#define ERROR 0
#define IN
#define INFINITE 0xffffffff
#define OPAQUE 2
#define OPTIONAL
#define OUT
#define Yield()
#define far
#define interface struct
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define near
#define small char
