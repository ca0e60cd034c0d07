#include "textflag.h"

// It tests 16 bytes at a time with SSE2, which every amd64 has. A block needs the two
// bytes before it, so those at either end of the data are tested one by one.
TEXT ·nextQuote(SB), NOSPLIT, $0-40
	MOVQ  data_base+0(FP), SI
	MOVQ  data_len+8(FP), CX
	MOVQ  at+24(FP), AX
	LEAQ  -16(CX), DX
	MOVOU quotes<>(SB), X0
	MOVOU backslashes<>(SB), X1

first:
	CMPQ AX, $2
	JLT  single

block:
	CMPQ     AX, DX
	JGT      single
	MOVOU    (SI)(AX*1), X2
	MOVOU    -1(SI)(AX*1), X3
	MOVOU    -2(SI)(AX*1), X4
	PCMPEQB  X0, X2
	PCMPEQB  X1, X3
	PCMPEQB  X1, X4
	PANDN    X3, X4           // the bytes after exactly one backslash
	PANDN    X2, X4           // the quotes that are not among them
	PMOVMSKB X4, BX
	TESTL    BX, BX
	JNZ      found
	ADDQ     $16, AX
	JMP      block

single:
	CMPQ AX, CX
	JGE  none
	CMPB (SI)(AX*1), $0x22
	JEQ  done
	INCQ AX
	JMP  first

none:
	MOVQ $-1, ret+32(FP)
	RET

found:
	BSFL BX, BX
	ADDQ BX, AX

done:
	MOVQ AX, ret+32(FP)
	RET

DATA quotes<>+0(SB)/8, $0x2222222222222222
DATA quotes<>+8(SB)/8, $0x2222222222222222
GLOBL quotes<>(SB), RODATA|NOPTR, $16

DATA backslashes<>+0(SB)/8, $0x5c5c5c5c5c5c5c5c
DATA backslashes<>+8(SB)/8, $0x5c5c5c5c5c5c5c5c
GLOBL backslashes<>(SB), RODATA|NOPTR, $16
