// A TensorRT that starts and then takes no node: enough for its provider to read every option.
// Each of its C++ objects is a table of methods and a pointer to the object that does the work.

// Every method of this one returns 0.
long mock_nothing(void) { return 0; }
static const void *const NOTHING[256] = {[0 ... 255] = mock_nothing};
static const void *const EMPTY[] = {NOTHING, EMPTY};

// Every method of this one returns the first.
static const void *empty(void) { return EMPTY; }
static const void *const MAKERS[256] = {[0 ... 255] = empty};
static const void *const BUILDER[] = {MAKERS, BUILDER};

// A test may put objects of its own here.
const void *mock_builder = BUILDER, *mock_runtime = EMPTY, *mock_parser = EMPTY;

const void *createInferBuilder_INTERNAL(void) { return mock_builder; }
const void *createInferRuntime_INTERNAL(void) { return mock_runtime; }
const void *createNvOnnxParser_INTERNAL(void) { return mock_parser; }
const void *getPluginRegistry(void) { return EMPTY; }
int getInferLibVersion(void) { return 100900; }
int initLibNvInferPlugins(void) { return 1; }
