#include "textflag.h"

// It tests 16 bytes at a time with SSE2, which every amd64 has, and leaves the last few.
TEXT ·skipEscaped(SB), NOSPLIT, $0-40
	MOVQ       data_base+0(FP), SI
	MOVQ       data_len+8(FP), DX
	MOVQ       at+24(FP), AX
	SUBQ       $16, DX
	MOVQ       $0x2222222222222222, BX
	MOVQ       BX, X0
	PUNPCKLQDQ X0, X0                  // quotes
	MOVQ       $0x5c5c5c5c5c5c5c5c, BX
	MOVQ       BX, X1
	PUNPCKLQDQ X1, X1                  // backslashes

block:
	CMPQ     AX, DX
	JGT      done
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

found:
	BSFL BX, BX
	ADDQ BX, AX

done:
	MOVQ AX, ret+32(FP)
	RET
