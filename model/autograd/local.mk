model_libsinga_model_la_SOURCES += \
	model/autograd/backward.c \
	model/autograd/backward.h \
	model/autograd/custom_gradient.c \
	model/autograd/node.c \
	model/autograd/node.h \
	model/autograd/pieces.c \
	model/autograd/rule_elementwise.c \
	model/autograd/rule_layout.c \
	model/autograd/rule_network.c \
	model/autograd/rule_reduce.c \
	model/autograd/rules.c
